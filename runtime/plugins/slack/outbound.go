package slack

import (
	"context"
	"strconv"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	// maxTextLength is below the 4,000 characters that Slack recommends for a message.
	maxTextLength = 3900
	// maxSummaryLength limits the text that a notification shows in place of the message's blocks.
	maxSummaryLength = 300

	progressReaction = "hourglass"
	reactionTimeout  = 3 * time.Second
)

func (b *bot) Send(ctx context.Context, m *bub.Envelope) error {
	previewID := b.End(m)
	if err := b.Configured(); err != nil {
		return err
	}
	chat := parseChatID(m.ChatID)
	text, files := channel.Outgoing(m)
	splitText, formats := channel.SplitPlain, []func(string) slackapi.MsgOption{formatLiteral}
	if m.Kind == bub.ReplyAnswer {
		// Slack rejects Markdown that expands to too many blocks.
		splitText, formats = channel.Split, []func(string) slackapi.MsgOption{formatMarkdown, formatLiteral}
	}
	texts := splitText(text, maxTextLength)
	return b.parts.Send(m, len(texts)+len(files), func(i int) (err error) {
		if i >= len(texts) {
			return b.api.uploadFile(ctx, chat, files[i-len(texts)])
		}
		messageIDs := []string{""}
		if i == 0 && previewID != "" {
			messageIDs = []string{previewID, ""} // The preview may have been deleted.
		}
		for _, messageID := range messageIDs {
			for _, format := range formats {
				err = channel.Retry(ctx, b.log, func() error {
					_, err := b.api.writeMessage(ctx, chat, messageID, format(texts[i]))
					return err
				})
				if bub.KindOf(err) != bub.ErrorInvalidInput {
					return err
				}
			}
		}
		return err
	})
}

// showPreview posts text as a new message if id is empty, and otherwise edits message id.
func (b *bot) showPreview(ctx context.Context, inbound *bub.Envelope, id, text string) (string, error) {
	return b.api.writeMessage(ctx, parseChatID(inbound.ChatID), id, formatMarkdown(text))
}

// Typing marks inbound with a reaction until ctx is done, because Slack has no typing indicator for apps.
func (b *bot) Typing(ctx context.Context, inbound *bub.Envelope) {
	if _, err := strconv.ParseFloat(inbound.ID, 64); err != nil { // A scheduled message has no Slack timestamp.
		return
	}
	item := slackapi.NewRefToMessage(parseChatID(inbound.ChatID).channelID, inbound.ID)
	changeReaction := func(method string, change func(context.Context, string, slackapi.ItemRef) error) {
		// A canceled request could still add the reaction after its removal.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reactionTimeout)
		defer cancel()
		if err := b.api.callOnce(ctx, method, func(ctx context.Context) error { return change(ctx, progressReaction, item) }); err != nil {
			b.log.Debug("failed to change reaction", "chat", inbound.ChatID, "error", err)
		}
	}
	changeReaction("reactions.add", b.api.AddReactionContext)
	<-ctx.Done()
	changeReaction("reactions.remove", b.api.RemoveReactionContext)
}

// formatMarkdown returns a message that renders text as Markdown. Slack parses mentions in it, so a zero-width
// space is inserted into each.
func formatMarkdown(text string) slackapi.MsgOption {
	markdown := strings.ReplaceAll(text, "<@", "<\u200b@")
	for _, group := range []string{"here", "channel", "everyone", "group", "subteam"} {
		markdown = strings.ReplaceAll(markdown, "<!"+group, "<\u200b!"+group)
	}
	return formatBlock(text, slackapi.NewMarkdownBlock("", markdown))
}

// formatLiteral returns a message in which Slack interprets no markup, mention or emoji name. Text of several
// lines is preformatted.
func formatLiteral(text string) slackapi.MsgOption {
	elements := []slackapi.RichTextSectionElement{slackapi.NewRichTextSectionTextElement(text, nil)}
	var section slackapi.RichTextElement = slackapi.NewRichTextSection(elements...)
	if strings.Contains(text, "\n") {
		section = &slackapi.RichTextPreformatted{Type: slackapi.RTEPreformatted, Elements: elements}
	}
	return formatBlock(text, slackapi.NewRichTextBlock("", section))
}

// formatBlock returns a message that consists of block, with the start of text as its notification.
func formatBlock(text string, block slackapi.Block) slackapi.MsgOption {
	runes := []rune(text)
	summary := string(runes[:min(len(runes), maxSummaryLength)])
	return slackapi.MsgOptionCompose(slackapi.MsgOptionText(summary, true), slackapi.MsgOptionBlocks(block))
}
