package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

func TestCron(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, times string }{
		{"weekdays", "0 9 * * 1-5", "Asia/Shanghai", "2027-01-01T09:00+08:00 2027-01-04T09:00+08:00"},
		{"0 is Sunday", "0 0 * * 0", "UTC", "2027-01-01T00:00Z 2027-01-03T00:00Z"},
		{"7 is Sunday", "0 0 * * 7", "UTC", "2027-01-01T00:00Z 2027-01-03T00:00Z"},
		{"a range up to 7", "0 0 * * 6-7", "UTC", "2027-01-01T00:00Z 2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-09T00:00Z"},
		{"names", "0 0 * feb mon", "UTC", "2027-01-01T00:00Z 2027-02-01T00:00Z"},
		{"either day field", "0 0 13 * 5", "UTC", "2027-01-01T00:00Z 2027-01-08T00:00Z 2027-01-13T00:00Z 2027-01-15T00:00Z"},
		{"steps of days start at 1", "0 0 */10 * *", "UTC", "2027-01-01T00:00Z 2027-01-11T00:00Z 2027-01-21T00:00Z 2027-01-31T00:00Z 2027-02-01T00:00Z"},
		{"a leap day", "0 0 29 2 *", "Europe/Paris", "2028-02-29T00:00+01:00 2032-02-29T00:00+01:00"},
		{"a skipped time", "30 2 * * *", "America/New_York", "2027-03-13T02:30-05:00 2027-03-14T03:30-04:00 2027-03-15T02:30-04:00"},
		{"a repeated time", "30 1 * * *", "America/New_York", "2027-11-06T01:30-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"hourly through a repeat", "0 * * * *", "Europe/Paris", "2027-10-31T01:00+02:00 2027-10-31T02:00+02:00 2027-10-31T02:00+01:00 2027-10-31T03:00+01:00"},
		{"no midnight", "0 0 * * *", "America/Santiago", "2027-09-04T00:00-04:00 2027-09-05T01:00-03:00 2027-09-06T00:00-03:00"},
		{"far ahead", "0 9 1 1 *", "America/New_York", "2040-01-01T09:00-05:00 2041-01-01T09:00-05:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var after time.Time
			for text := range strings.FieldsSeq(c.times) {
				expected, err := time.Parse("2006-01-02T15:04Z07:00", text)
				if err != nil {
					t.Fatal(err)
				}
				if !after.IsZero() {
					if got, err := findNextCronTime(c.cron, c.zone, after); err != nil || !got.Equal(expected) {
						t.Fatalf("after %v: got %v, %v; expected %v", after, got, err, expected.UTC())
					}
				}
				after = expected
			}
		})
	}
}

func TestCronRejectsInvalidExpressions(t *testing.T) {
	for _, cron := range []string{"", "* * * *", "* * * * * *", "60 * * * *", "0 24 * * *", "0 0 0 * *", "0 0 30 2 *", "0 0 * 13 *", "0 0 * * 8", "*/0 * * * *", "5-1 * * * *", "0,99 * * * *", "a b c d e"} {
		if next, err := findNextCronTime(cron, "UTC", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)); bub.KindOf(err) != bub.ErrorInvalidInput {
			t.Errorf("%q: got %v, %v", cron, next, err)
		}
	}
}

// randomField returns a random cron field and the values that it matches.
func randomField(r *rand.Rand, low, high int) (text string, values []int) {
	from, to, step := low, high, 1
	switch text = "*"; r.IntN(6) {
	case 0:
		step = 2 + r.IntN(5)
		text = fmt.Sprintf("*/%d", step)
	case 1:
		from += r.IntN(high - low)
		to = from + 1 + r.IntN(high-from)
		step = 1 + r.IntN(3)
		text = strings.TrimSuffix(fmt.Sprintf("%d-%d/%d", from, to, step), "/1")
	case 2, 3:
		a, b := low+r.IntN(high-low+1), low+r.IntN(high-low+1)
		return fmt.Sprintf("%d,%d", a, b), []int{a, b}
	}
	for v := from; v <= to; v += step {
		values = append(values, v)
	}
	return text, values
}

func TestCronMatchesBruteForceSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	loc, _ := loadLocation("Asia/Kathmandu")
	for range 500 {
		var texts [5]string
		var values [5][]int
		for i, bounds := range [5][2]int{{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}} {
			if texts[i], values[i] = randomField(r, bounds[0], bounds[1]); i == 2 && texts[i][0] == '*' {
				texts[i], values[i] = "*", nil
			}
		}
		matchesDay := func(at time.Time) bool {
			day, weekday := values[2] == nil || slices.Contains(values[2], at.Day()), slices.Contains(values[4], int(at.Weekday()))
			either := texts[2][0] != '*' && texts[4][0] != '*'
			return slices.Contains(values[3], int(at.Month())) && (day && weekday || either && (day || weekday))
		}
		after := time.Unix(1_800_000_000+r.Int64N(100_000_000), 0).In(loc)
		expected := after.Truncate(time.Minute).Add(time.Minute)
		for !matchesDay(expected) || !slices.Contains(values[1], expected.Hour()) || !slices.Contains(values[0], expected.Minute()) {
			if matchesDay(expected) {
				expected = expected.Add(time.Minute)
			} else {
				expected = time.Date(expected.Year(), expected.Month(), expected.Day()+1, 0, 0, 0, 0, loc)
			}
		}
		cron := strings.Join(texts[:], " ")
		if got, err := findNextCronTime(cron, loc.String(), after); err != nil || !got.Equal(expected) {
			t.Errorf("%q after %v: got %v, %v; expected %v", cron, after, got.In(loc), err, expected)
		}
	}
}
