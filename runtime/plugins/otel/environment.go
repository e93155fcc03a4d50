package otel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

// minSecretLength is the length from which any header value is treated as a secret, rather than a word such as
// "production".
const minSecretLength = 16

// environment is the configuration from the OTEL_* variables. The SDK reads the remaining ones itself, but it does
// not read .env, and it defaults a missing or invalid endpoint to localhost.
type environment struct {
	traces, metrics destination
	service         string
	// captureContent allows exporting prompts, replies, tool arguments and tool results.
	captureContent bool
	// configErr is the reason that a signal with an endpoint is disabled.
	configErr error
}

// A destination is the export target of one signal. An empty url disables the signal.
type destination struct {
	url     string
	headers map[string]string
}

// buildHeaders returns the configured headers, with brand's User-Agent as a default.
func (d destination) buildHeaders(brand bub.Brand) map[string]string {
	headers := map[string]string{"User-Agent": brand.UserAgent()}
	maps.Copy(headers, d.headers)
	return headers
}

func readEnvironment(vars bub.Settings) environment {
	for _, signal := range []string{"", "TRACES_", "METRICS_", "LOGS_"} { // Headers contain secrets even if the signal is unused.
		headers, _ := parseHeaders(vars.SecretVar(otlpPrefix + signal + "HEADERS"))
		for name, value := range headers {
			if len(value) >= minSecretLength || settings.Credentials(name, value) != nil {
				vars.Hide(value)
			}
		}
	}
	if strings.EqualFold(vars.Getenv("OTEL_SDK_DISABLED"), "true") {
		return environment{}
	}
	traces, tracesErr := readDestination(vars, "TRACES")
	metrics, metricsErr := readDestination(vars, "METRICS")
	capture := strings.ToLower(vars.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return environment{
		traces: traces, metrics: metrics,
		service:        vars.Getenv("OTEL_SERVICE_NAME"),
		captureContent: slices.Contains([]string{"true", "span_only", "span_and_event"}, capture),
		configErr:      errors.Join(tracesErr, metricsErr),
	}
}

func readDestination(vars bub.Settings, signal string) (destination, error) {
	name, path := otlpPrefix+signal+"_ENDPOINT", ""
	if vars.Getenv(name) == "" {
		name, path = otlpPrefix+"ENDPOINT", "v1/"+strings.ToLower(signal)
	}
	endpoint := strings.TrimSpace(vars.Getenv(name))
	if endpoint == "" {
		return destination{}, nil
	}
	vars.Hide(settings.Credentials("", endpoint)...)
	exporters := strings.ToLower(vars.Getenv("OTEL_" + signal + "_EXPORTER"))
	if exporters != "" && !strings.Contains(exporters, "otlp") {
		return destination{}, nil
	}

	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return destination{}, fmt.Errorf("invalid %s: expected an http or https URL, such as https://host:4318", name)
	}
	if cmp.Or(vars.Getenv(otlpPrefix+signal+"_PROTOCOL"), vars.Getenv(otlpPrefix+"PROTOCOL")) == "grpc" {
		return destination{}, fmt.Errorf("cannot export %s: protocol grpc is not supported; use http/protobuf and the collector's HTTP port", strings.ToLower(signal))
	}
	if u.Path = cmp.Or(u.Path, "/"); path != "" {
		u = u.JoinPath(path)
	}
	headers, err := parseHeaders(cmp.Or(vars.SecretVar(otlpPrefix+signal+"_HEADERS"), vars.SecretVar(otlpPrefix+"HEADERS")))
	if err != nil {
		return destination{}, err
	}
	return destination{u.String(), headers}, nil
}

func parseHeaders(list bub.Secret) (map[string]string, error) {
	headers := map[string]string{}
	for pair := range strings.FieldsFuncSeq(list.Reveal(), func(r rune) bool { return r == ',' }) {
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !ok || err != nil {
			return nil, errors.New("invalid " + otlpPrefix + "HEADERS: expected name=value,name=value")
		}
		headers[http.CanonicalHeaderKey(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	return headers, nil
}
