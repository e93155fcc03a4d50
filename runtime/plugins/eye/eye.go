// Package eye records the screen, has the model describe each recording, and writes the descriptions to a daily
// log.
package eye

import (
	"embed"
	"log/slog"
	"path/filepath"
	"runtime"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Skills contains the skill that instructs the model how to describe a recording.
//
//go:embed all:skills
var Skills embed.FS

const channelName = "eye"

// Config holds the settings of the eye section. No setting enables recording: that requires the user's consent,
// which a manifest or a .env file cannot give.
type Config struct {
	// FFmpeg is the name or path of the FFmpeg executable.
	FFmpeg string `setting:"ffmpeg" default:"ffmpeg"`
	// DisplayIndex is the screen to record: an X11 display such as :0, or the number of a macOS capture device.
	DisplayIndex string
	// SampleIntervalSeconds is the time between two recorded frames.
	SampleIntervalSeconds float64 `default:"1"`
	// SegmentSeconds is the length of one recording, which is described in one request.
	SegmentSeconds int `default:"900"`
	// ScaleHeight is the maximum height of a recording in pixels, or -1 for no scaling.
	ScaleHeight int `default:"720"`
	// MaxDiskMB limits the disk space of recordings. The oldest are deleted.
	MaxDiskMB int `setting:"max_disk_mb" default:"2048"`

	// AutoUnderstandEnabled sends frames to the model to be described. If false, the screen is only recorded.
	AutoUnderstandEnabled bool `default:"true"`
	// UnderstandFrames is the maximum number of frames per recording that are sent to the model.
	UnderstandFrames int `default:"12"`
	// UnderstandLogsDir is the directory of the daily logs. The default is eye/daily-logs in the agent's home.
	UnderstandLogsDir string
}

// Validate returns an error if a setting is out of range.
func (c Config) Validate() error {
	var problem string
	switch {
	case c.SegmentSeconds < 5 || c.SegmentSeconds > 3600:
		problem = "eye.segment_seconds must be from 5 to 3600"
	case !(c.SampleIntervalSeconds >= 0.1 && c.SampleIntervalSeconds <= float64(c.SegmentSeconds)/2):
		problem = "eye.sample_interval_seconds must be from 0.1 to half of eye.segment_seconds"
	case c.ScaleHeight < 2 && c.ScaleHeight != -1:
		problem = "eye.scale_height must be a number of pixels, or -1"
	case c.MaxDiskMB < 1:
		problem = "eye.max_disk_mb must be at least 1"
	case c.UnderstandFrames < 2 || c.UnderstandFrames > 100:
		problem = "eye.understand_frames must be from 2 to 100"
	default:
		return nil
	}
	return bub.Errorf(bub.ErrorConfig, "%s", problem)
}

func (c Config) getSampleInterval() time.Duration {
	return time.Duration(c.SampleIntervalSeconds * float64(time.Second))
}

// Plugin provides the eye channel and the eye command.
type Plugin struct{ watcher *watcher }

// New returns the plugin.
func New(cfg Config, host bub.Host, log *slog.Logger) *Plugin {
	root := filepath.Join(host.Home(), "eye")
	logs := cfg.UnderstandLogsDir
	if logs == "" {
		logs = filepath.Join(root, "daily-logs")
	} else if !filepath.IsAbs(logs) {
		logs = filepath.Join(host.Workspace(), logs)
	}
	return &Plugin{&watcher{
		cfg: cfg, host: host, log: log, goos: runtime.GOOS, stallTimeout: 15 * time.Second,
		consent: consentFile(filepath.Join(root, "on")), segments: segmentStore(root), dailyLog: dailyLog{logs, time.Local},
	}}
}

// ProvideChannels returns the eye channel.
//
//bub:provides eye
func (p *Plugin) ProvideChannels() []bub.Channel { return []bub.Channel{p.watcher} }

// LoadState disables tools and skills for a turn that describes the screen. Screen content is untrusted, and an
// injected prompt could use a tool to exfiltrate it.
func (p *Plugin) LoadState(message *bub.Envelope, state *bub.State) {
	if message.Channel == channelName {
		state.AllowedTools, state.AllowedSkills = []string{}, []string{}
	}
}
