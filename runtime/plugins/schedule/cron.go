package schedule

import (
	"strings"
	"time"

	"github.com/adhocore/gronx"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	maxCronLength = 256
	day           = 24 * time.Hour
)

// findNextCronTime returns the first time later than after that matches the cron expression in zone.
//
// It handles daylight saving transitions as cron does. A skipped time is delayed by the length of the gap. A
// repeated time matches once, unless the hour field is "*".
func findNextCronTime(expression, zone string, after time.Time) (time.Time, error) {
	loc, err := loadLocation(zone)
	if err != nil {
		return time.Time{}, err
	}
	fields := strings.Fields(expression)
	expression = strings.Join(fields, " ")
	if len(fields) != 5 || len(expression) > maxCronLength || !gronx.IsValid(expression) {
		return time.Time{}, bub.Errorf(bub.ErrorInvalidInput,
			"invalid cron expression: %.*s (expected five fields: minute, hour, day of month, month, day of week)", maxCronLength, expression)
	}
	offsetAt := func(t time.Time) int {
		_, offset := t.In(loc).Zone()
		return offset
	}
	// gronx receives only fixed-offset times, so it never sees a transition.
	nextTick := func(t time.Time, offset int) (time.Time, error) {
		return gronx.NextTickAfter(expression, t.In(time.FixedZone("", offset)), false)
	}

	next, offset := after, offsetAt(after)
	for wallTime := after; !next.After(after); {
		if wallTime, err = nextTick(wallTime, offset); err != nil {
			return time.Time{}, bub.Errorf(bub.ErrorInvalidInput, "invalid cron expression: %s (no date matches it)", expression)
		}
		atOffset := func(o int) time.Time { return wallTime.Add(time.Duration(offset-o) * time.Second) }
		before, later := offsetAt(wallTime.Add(-day)), offsetAt(wallTime.Add(day))
		if next = atOffset(before); offsetAt(next) != before && offsetAt(atOffset(later)) == later {
			next = atOffset(later)
		}
	}
	if later := offsetAt(after.Add(day)); strings.HasPrefix(fields[1], "*") {
		if repeated, err := nextTick(after, later); err == nil && offsetAt(repeated) == later && repeated.Before(next) {
			next = repeated
		}
	}
	return next.UTC(), nil
}
