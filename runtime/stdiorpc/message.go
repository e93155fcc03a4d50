package stdiorpc

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"regexp"
	"strconv"
)

// The error codes of JSON-RPC.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
)

// A message holds the members of a request, notification or response that determine how it is dispatched.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  *string        `json:"method,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *responseError `json:"error,omitzero"`
}

type responseError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (m *message) isResponse() bool { return m.Method == nil && (m.Result != nil || m.Error != nil) }
func (m *message) hasID() bool      { return m.ID != nil && m.ID.Kind() != 'n' }

func (m *message) checkMembers() error {
	switch {
	case m.Version != "2.0":
		return errors.New(`"jsonrpc" must be "2.0"`)
	case m.hasID() && !isValidID(m.ID):
		return errors.New(`"id" must be a string or an integer`)
	case !m.isResponse() && (m.Method == nil || *m.Method == ""):
		return errors.New(`"method" is missing`)
	}
	return nil
}

func isValidID(id jsontext.Value) bool {
	_, err := strconv.ParseInt(string(id), 10, 64)
	return err == nil || id.Kind() == '"' && id.IsValid()
}

// forwardMessage passes line to the reader of c if it is valid, and otherwise answers it. A response is never
// answered, because two peers would then exchange errors indefinitely.
func (c *Conn) forwardMessage(line []byte, validate func([]byte) error) error {
	var m message
	// JavaScript clients may send half of a surrogate pair.
	err := json.Unmarshal(line, &m, jsontext.AllowInvalidUTF8(true))
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		return c.writeError(nil, codeParseError, err)
	}
	if err != nil {
		err = errors.New("expected one JSON-RPC object; batches are not supported")
	} else if err = m.checkMembers(); err == nil && validate != nil {
		err = validate(line)
	}
	switch {
	case m.isResponse() && (err != nil || !m.hasID()):
		return nil
	case err != nil:
		return c.writeError(m.ID, codeInvalidRequest, err)
	}
	_, err = c.inbound.Write(append(line, '\n'))
	return err
}

// writeError sends an error response. An invalid id is sent as null.
func (c *Conn) writeError(id jsontext.Value, code int, cause error) error {
	if !isValidID(id) {
		id = jsontext.Value("null")
	}
	line, err := json.Marshal(message{Version: "2.0", ID: id, Error: &responseError{code, cause.Error()}}, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = c.Write(append(line, '\n'))
	}
	return err
}

// findRequestID returns the ID of a message of which only prefix and suffix are known, or nil. Clients write the ID
// either before the parameters or last.
func findRequestID(prefix, suffix []byte) jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(prefix), jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadToken()
	for err == nil {
		var name, value jsontext.Value
		if name, err = decoder.ReadValue(); err == nil {
			isID := string(name) == `"id"`
			if value, err = decoder.ReadValue(); isID && err == nil {
				return value
			}
		}
	}
	if match := regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"]*")\s*}\s*$`).FindSubmatch(suffix); match != nil {
		return match[1]
	}
	return nil
}
