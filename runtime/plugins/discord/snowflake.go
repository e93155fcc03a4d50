package discord

import (
	"strconv"
	"time"
)

// A snowflake is a Discord ID. Its high bits are a timestamp in milliseconds since 2015.
type snowflake uint64

const (
	epochMilli = 1420070400000
	timeShift  = 22
)

// parseSnowflake returns 0 if id is not a valid snowflake.
func parseSnowflake(id string) snowflake {
	n, err := strconv.ParseUint(id, 10, 64)
	if err != nil {
		return 0
	}
	return snowflake(n)
}

// snowflakeAt returns the smallest snowflake with the timestamp t.
func snowflakeAt(t time.Time) snowflake {
	return snowflake(max(t.UnixMilli()-epochMilli, 0)) << timeShift
}

func (s snowflake) getTime() time.Time { return time.UnixMilli(int64(s>>timeShift) + epochMilli) }

func isID(text string) bool { return parseSnowflake(text) != 0 }
