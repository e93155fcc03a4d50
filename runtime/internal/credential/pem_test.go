package credential

import (
	"strings"
	"testing"
)

func TestMaskPrivateKeys(t *testing.T) {
	const begin, end = "-----BEGIN EC PRIVATE KEY-----", "-----END EC PRIVATE KEY-----"
	line := strings.Repeat("Ab+/", 16)
	for text, expected := range map[string]string{
		begin + "\n" + line + "\nQUJD==\n" + end + "\n" + line: begin + "\n[secret]\n[secret]\n" + end + "\n" + line,
		"-" + begin + "\n-" + line + "\n-QUJD\n-" + end:        "-" + begin + "\n-[secret]\n-[secret]\n-" + end,
		begin + `\n` + line + `\nQUJD\n` + end:                 begin + `\[secret]\[secret]\n` + end,
		begin + "\n" + line:                                    begin + "\n[secret]",
		"const header = `" + begin + "`\nfunc main() {}":       "const header = `" + begin + "`\nfunc main() {}",
		"-----BEGIN CERTIFICATE-----\n" + line:                 "-----BEGIN CERTIFICATE-----\n" + line,
	} {
		if got := MaskPrivateKeys(text); got != expected {
			t.Errorf("%q: got %q, expected %q", text, got, expected)
		}
	}
}
