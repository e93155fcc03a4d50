package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bubgen/bubgen/runtime/bub"
)

const urlTemplate = "postgres://USER:PASSWORD@HOST:5432/DATABASE"

// SQLSTATE classes and codes. The last two are raised by this plugin's schema.
const (
	classConnection    = "08"
	classAuthorization = "28"
	classShutdown      = "57P0"

	codeReadOnly           = "25006"
	codeNoDatabase         = "3D000"
	codeNoSchema           = "3F000"
	codeSerialization      = "40001"
	codeDeadlock           = "40P01"
	codeNoPrivilege        = "42501"
	codeNoTable            = "42P01"
	codeTooManyConnections = "53300"

	codeNoAnchor = "TP001"
	codeReset    = "TP002"
)

// getSQLState returns the SQLSTATE of a server error, and "" for any other error.
func getSQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// isUnreachableError reports whether the connection failed without an error response from the server.
func isUnreachableError(err error) bool {
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	_, isNetworkError := errors.AsType[net.Error](err)
	return getSQLState(err) == "" && (isConnectError || isNetworkError || pgconn.Timeout(err) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed))
}

// isDisconnectError reports whether the connection failed or the server terminated it.
func isDisconnectError(err error) bool {
	code := getSQLState(err)
	return isUnreachableError(err) || strings.HasPrefix(code, classConnection) || strings.HasPrefix(code, classShutdown)
}

// isTransientError reports whether a retry of the same call may succeed.
func isTransientError(err error) bool {
	code := getSQLState(err)
	return isDisconnectError(err) || code == codeSerialization || code == codeDeadlock || code == codeTooManyConnections
}

// toUserError converts err to a [bub.Error] with a fix hint. It drops the text of connection errors: they quote
// the host, user and database, any of which may contain part of an unescaped password.
func toUserError(err error) error {
	if _, isConverted := errors.AsType[*bub.Error](err); isConverted {
		return err
	}
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	switch code := getSQLState(err); {
	case isUnreachableError(err):
		return bub.Errorf(bub.ErrorTemporary, "cannot reach PostgreSQL (%s): check that it runs, and the host, port and sslmode in postgres.url", describeConnectionError(err))
	case strings.HasPrefix(code, classAuthorization):
		return bub.Errorf(bub.ErrorConfig, "PostgreSQL refused the login: check the user, password and sslmode in postgres.url")
	case code == codeNoDatabase:
		return bub.Errorf(bub.ErrorConfig, "PostgreSQL has no database of the name in postgres.url: create it, or correct the name")
	case code == codeTooManyConnections:
		return bub.Errorf(bub.ErrorTemporary, "PostgreSQL has too many connections: lower postgres.max_connections, or raise the server's limit")
	case isTransientError(err):
		return bub.Errorf(bub.ErrorTemporary, "PostgreSQL is not available (SQLSTATE %s): try again later", code)
	case isConnectError:
		return bub.Errorf(bub.ErrorConfig, "PostgreSQL refused the connection (SQLSTATE %s): check postgres.url, and the server's log", code)
	case code == codeReadOnly:
		return bub.Errorf(bub.ErrorConfig, "PostgreSQL is read-only: point postgres.url at the primary server")
	case code == codeNoPrivilege:
		return bub.Errorf(bub.ErrorConfig, "PostgreSQL denied permission: let the user create a schema, or name one that it owns in postgres.schema")
	}
	return bub.Errorf(bub.ErrorUnknown, "PostgreSQL: %w", err)
}

// describeConnectionError returns the cause of a connection failure without the address.
func describeConnectionError(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "unknown host"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		return "timeout"
	}
	return "the connection failed"
}
