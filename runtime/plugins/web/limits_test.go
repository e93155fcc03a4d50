package web

import (
	"fmt"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"testing"
)

// These addresses are only checked, never dialled.
func TestWhichAddressesArePublic(t *testing.T) {
	for public, list := range map[bool]string{
		true: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		false: "0.0.0.0 0.1.2.3 10.0.0.1 100.100.100.200 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192 192.168.1.1 198.18.0.1 " +
			"224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2001::1 2002:a00:1:: fd00:ec2::254 fe80::1%eth0 ff02::1",
	} {
		for address := range strings.FieldsSeq(list) {
			if err := (addressFilter{}).checkAddress("host:80", netip.MustParseAddr(address)); (err == nil) != public {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
}

func TestConversionAllocationIsLinear(t *testing.T) {
	var fonts strings.Builder
	for i := range 200 {
		fmt.Fprintf(&fonts, "<b id=%d><font size=%[1]d>", i)
	}
	for name, source := range map[string]string{
		"quotes":   strings.Repeat("<blockquote>", 200) + strings.Repeat("a<br>", 4000),
		"spans":    "<table><tr><td colspan=1000 rowspan=1000>a" + strings.Repeat(" ", 20_000),
		"ragged":   "<table><tr>" + strings.Repeat("<td>a", 2000) + strings.Repeat("<tr><td>a", 1000),
		"unclosed": "<p>" + fonts.String() + strings.Repeat("<p>x", 4000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		text, err := convertToMarkdown(source, &url.URL{})
		runtime.ReadMemStats(&after)
		if used := int(after.TotalAlloc - before.TotalAlloc); err != nil || text == "" || used > 2000*len(source) {
			t.Errorf("%s: %d bytes allocated for %d, %v", name, used, len(source), err)
		}
	}
	if _, err := convertToMarkdown(strings.Repeat("<div>", 600), &url.URL{}); err == nil {
		t.Error("600 levels were converted")
	}
	if _, isTruncated := simplifyHTML(strings.Repeat("<br>", maxElements+2), &url.URL{}); !isTruncated {
		t.Error("too many elements were kept")
	}
}
