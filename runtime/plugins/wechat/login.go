package wechat

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"rsc.io/qr"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	loginPollInterval = 2 * time.Second
	maxQRCodes        = 3
	// scanTimeout limits the wait for one QR code, in case WeChat never reports that it has expired.
	scanTimeout = 8 * time.Minute
)

var errCodeExpired = errors.New("QR code expired")

// RegisterCLICommands adds "login wechat".
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	bub.CommandGroup(root, "login", "Sign in to a service").AddCommand(&cobra.Command{
		Use:   name,
		Short: "Sign in to WeChat by scanning a QR code",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return p.runLogin(c.Context(), bufio.NewScanner(c.InOrStdin()), c.OutOrStdout())
		},
	})
}

func (p *Plugin) runLogin(ctx context.Context, in *bufio.Scanner, out io.Writer) error {
	if err := p.cfg.Validate(); err != nil {
		return err
	}
	for range maxQRCodes {
		id, err := p.showQRCode(ctx, out)
		if err != nil {
			return err
		}
		a, err := p.waitForScan(ctx, in, out, id)
		if errors.Is(err, errCodeExpired) {
			fmt.Fprintln(out, "The QR code has expired.")
			continue
		}
		if err == nil {
			err = p.saveAccount(a)
		}
		if err == nil {
			fmt.Fprintf(out, "Signed in as %s. Start or restart \"%s gateway\" to answer in WeChat.\n", a.UserID, p.host.Brand().Name)
		}
		return err
	}
	return p.newLoginError("no QR code was confirmed before it expired")
}

// sendLoginRequest sends a GET request, or a POST request if there is a body, and decodes the response into result.
func (p *Plugin) sendLoginRequest(ctx context.Context, url string, body channel.Body, result any) error {
	response, err := p.client.Do(ctx, channel.Request{
		URL: url, Body: body, Timeout: pollTimeout, Header: http.Header{"iLink-App-Id": {"bot"}, "iLink-App-ClientVersion": {"1"}},
	})
	if err != nil {
		return err
	}
	if response.Status != http.StatusOK {
		return bub.Errorf(bub.ErrorProvider, "WeChat sign-in request returned status %d", response.Status)
	}
	return response.Decode(result)
}

func (p *Plugin) showQRCode(ctx context.Context, out io.Writer) (id string, err error) {
	var issued struct {
		ID   string `json:"qrcode"`
		Link string `json:"qrcode_img_content"`
	}
	body := channel.JSON(map[string][]string{"local_token_list": {}})
	if err := p.sendLoginRequest(ctx, p.getEndpointURL("", "get_bot_qrcode?bot_type=3"), body, &issued); err != nil {
		return "", err
	}
	code, err := qr.Encode(issued.Link, qr.L)
	if err != nil || issued.ID == "" {
		return "", bub.Errorf(bub.ErrorProvider, "WeChat returned no valid QR code: try again later")
	}
	_, err = fmt.Fprintf(out, "Scan this with WeChat, or open %s\n%s", issued.Link, renderQRCode(code))
	return issued.ID, err
}

// renderQRCode returns code as text with two rows per line. It sets explicit colors, so that the code scans under
// any terminal theme.
func renderQRCode(code *qr.Code) string {
	const margin = 4
	glyphs := map[[2]bool]rune{{false, false}: ' ', {true, false}: '▀', {false, true}: '▄', {true, true}: '█'} // by upper and lower module
	var text strings.Builder
	for y := -margin; y < code.Size+margin; y += 2 {
		text.WriteString("\x1b[30;107m")
		for x := -margin; x < code.Size+margin; x++ {
			text.WriteRune(glyphs[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		text.WriteString("\x1b[0m\n")
	}
	return text.String()
}

// readVerifyCode prompts for the digits that the phone displays. isRetry is true if the previous ones were rejected.
func readVerifyCode(ctx context.Context, in *bufio.Scanner, out io.Writer, isRetry bool) (string, error) {
	if isRetry {
		fmt.Fprintln(out, "The digits do not match.")
	}
	fmt.Fprint(out, "Enter the digits that WeChat shows on your phone: ")
	scanned := make(chan bool, 1)
	go func() { scanned <- in.Scan() }()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case ok := <-scanned:
		if !ok {
			return "", bub.Errorf(bub.ErrorInvalidInput, "stdin ended before the verification digits: run the command in a terminal")
		}
		return strings.TrimSpace(in.Text()), nil
	}
}

func (p *Plugin) waitForScan(ctx context.Context, in *bufio.Scanner, out io.Writer, id string) (account, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, p.newLoginError(fmt.Sprintf("the sign-in timed out after %v", scanTimeout)))
	defer cancel()
	query := url.Values{"qrcode": {id}}
	var base, lastStatus string
	for {
		var scan struct {
			Status   string `json:"status"`
			Redirect string `json:"redirect_host"`
			Token    string `json:"bot_token"`
			BotID    string `json:"ilink_bot_id"`
			UserID   string `json:"ilink_user_id"`
			BaseURL  string `json:"baseurl"`
		}
		err := p.sendLoginRequest(ctx, p.getEndpointURL(base, "get_qrcode_status?"+query.Encode()), channel.Body{}, &scan)
		switch {
		case errors.Is(err, context.DeadlineExceeded), ctx.Err() != nil: // The server's long poll may exceed pollTimeout.
		case bub.KindOf(err) == bub.ErrorTemporary:
			p.log.Warn("retrying sign-in status request", "error", err)
		case err != nil:
			return account{}, err
		case scan.Status == "need_verifycode":
			code, err := readVerifyCode(ctx, in, out, query.Has("verify_code"))
			if err != nil {
				return account{}, err
			}
			query.Set("verify_code", code)
			continue
		case scan.Status == "verify_code_blocked":
			return account{}, bub.Errorf(bub.ErrorProvider, "WeChat blocked the sign-in after too many incorrect digits: try again later")
		case scan.Status == "binded_redirect":
			return account{}, bub.Errorf(bub.ErrorProvider, "WeChat reports that this bot is already connected, and issued no new token")
		case scan.Status == "confirmed" && scan.Token == "":
			return account{}, bub.Errorf(bub.ErrorProvider, "WeChat confirmed the sign-in but returned no token: try again")
		case scan.Status == "confirmed":
			return account{scan.Token, cmp.Or(scan.BaseURL, p.cfg.APIBase, base, defaultAPIBase), scan.BotID, scan.UserID}, nil
		case scan.Status == "expired":
			return account{}, errCodeExpired
		case scan.Status == "scaned_but_redirect":
			if scan.Redirect != "" {
				base = "https://" + scan.Redirect
			}
		case scan.Status == "scaned":
			if query.Del("verify_code"); lastStatus != scan.Status {
				fmt.Fprintln(out, "Scanned. Now confirm on your phone.")
			}
		case scan.Status != "wait" && scan.Status != "":
			return account{}, bub.Errorf(bub.ErrorProvider, "WeChat returned the unknown sign-in status %q: upgrade this agent", scan.Status)
		}
		lastStatus = scan.Status
		if err := channel.Sleep(ctx, loginPollInterval); err != nil {
			return account{}, err
		}
	}
}
