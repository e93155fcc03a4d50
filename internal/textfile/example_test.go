package textfile_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing/iotest"

	"github.com/bubgen/bubgen/internal/textfile"
)

func ExampleDecode() {
	for _, encoded := range []string{"é", "\xef\xbb\xbfé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9", "\xff\xfe\xe9\x00\x21"} {
		fmt.Printf("%q\n", textfile.Decode([]byte(encoded)))
	}
	// Output:
	// "é"
	// "é"
	// "é"
	// "é"
	// "é�"
}

func ExampleNewReader() {
	fromPowerShell := strings.NewReader("\xff\xfeh\x00i\x00")
	if _, err := io.Copy(os.Stdout, textfile.NewReader(fromPowerShell)); err != nil {
		fmt.Println(err)
	}
	// Output: hi
}

func ExampleString() {
	fmt.Printf("%q\n", textfile.String([]byte("\xef\xbb\xbfa\r\nb\rc\n")))
	// Output: "a\nb\nc\n"
}

func ExampleNewScanner() {
	lines := textfile.NewScanner(iotest.OneByteReader(strings.NewReader("one\r\n\ntwo\nfar too long\n")), 8)
	for lines.Scan() {
		fmt.Printf("%q\n", lines.Text())
	}
	fmt.Println(lines.Err())
	// Output:
	// "one"
	// ""
	// "two"
	// bufio.Scanner: token too long
}
