package report

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/bubgen/bubgen/runtime/hook"
)

// NewLogger returns a text logger that applies redact to each value before
// quoting it, because an escaped secret would no longer match.
func NewLogger(w io.Writer, level slog.Leveler, redact func(string) string) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			switch attr.Value.Kind() {
			case slog.KindString:
				return slog.String(attr.Key, redact(attr.Value.String()))
			case slog.KindAny:
				return slog.String(attr.Key, redact(formatLogValue(attr.Value.Any())))
			default:
				return attr
			}
		},
	}))
}

func formatLogValue(value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case error:
		if p, ok := errors.AsType[*hook.Panic](v); ok {
			return fmt.Sprintf("%v\n%s", v, p.Stack)
		}
	}
	return fmt.Sprintf("%+v", value)
}
