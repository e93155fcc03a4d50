package chat

import (
	"context"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// approvalChoices lists the answers to a prompt. Each needs Enter, so that typing ahead approves nothing.
const approvalChoices = "y once · s this session · n no, then Enter"

// Approve implements [bub.Approver]. Only the interactive front end has a user to ask.
func (c *channel) Approve(ctx context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
	if front := c.front.Load(); front != nil {
		if t, ok := (*front).(*terminal); ok {
			return t.promptForApproval(ctx, request)
		}
	}
	return bub.Approval{}, hook.Skip
}

// promptForApproval prints request, and waits for submitApproval. Concurrent requests are shown one at a time.
func (t *terminal) promptForApproval(ctx context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
	select {
	case t.promptSlot <- struct{}{}:
		defer func() { <-t.promptSlot }()
	case <-ctx.Done():
		return bub.Approval{}, context.Cause(ctx)
	}
	answers := make(chan bub.Approval, 1)
	t.feed.printApprovalRequest(request, answers)
	defer t.feed.applyChange(func() { t.feed.approvalAnswers = nil })
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return bub.Approval{}, context.Cause(ctx)
	}
}

// printApprovalRequest prints request at once, even during streaming, and makes answers receive the user's answer.
func (f *feed) printApprovalRequest(request *bub.ApprovalRequest, answers chan<- bub.Approval) {
	f.applyChange(func() {
		f.streamText(sectionNone, "")
		f.commitRows(sectionOther, renderApprovalRequest(request, f.width))
		f.approvalAnswers = answers
	})
}

// submitApproval reports whether text answers the prompt on the screen, and if so sends that answer.
func (t *terminal) submitApproval(text string) bool {
	answer := bub.Approval{By: channelName + ":" + t.newMessage("").SenderID}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "y", "yes":
		answer.Approved = true
	case "s", "session":
		answer.Approved, answer.ForSession = true, true
	case "n", "no":
	default:
		return false
	}
	if t.approvalAnswers == nil {
		return false
	}
	t.feed.printRows(func(width int) []styled.Line { return renderEcho(text, width) })
	select {
	case t.approvalAnswers <- answer:
	default: // The prompt was answered within this frame.
	}
	return true
}

// renderApprovalRequest renders all of request.Text. A long line is broken at the width, with no space dropped, and
// continues behind a margin. The last row counts the rows, since the first may have scrolled off the screen.
func renderApprovalRequest(request *bub.ApprovalRequest, width int) (rows []styled.Line) {
	margin := styled.Text(styled.Faint, "  ┆ ")
	isInDiff := false
	for line := range strings.SplitSeq(request.Text, "\n") {
		style := styled.Plain
		if !strings.HasPrefix(line, " ") { // The preview follows the last heading.
			style, isInDiff = styled.Bold, line == "Preview:" && strings.HasPrefix(request.Preview, "diff ")
		} else if isInDiff {
			style = getDiffStyle(strings.TrimPrefix(line, "  │ "), style)
		}
		rows = append(rows, breakLine(styled.Text(style, line), margin, width)...)
	}
	question := fmt.Sprintf("Run %s as shown in the %d rows above?", request.Call.Name, len(rows))
	return append(rows, renderParagraph(nil, styled.Bold|styled.Magenta, question, width)...)
}
