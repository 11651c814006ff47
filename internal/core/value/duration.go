package value

import (
	"errors"
	"math"
	"strings"
	"time"
)

// ParseDuration reads a length of time as Go writes it, or a number of days such as 30d.
func ParseDuration(text string) (time.Duration, error) {
	scale := int64(1)
	if days, has := strings.CutSuffix(text, "d"); has && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || int64(d) > math.MaxInt64/scale {
		return 0, errors.New("write a length of time such as 500ms, 10s, 5m, 24h or 30d")
	}
	return time.Duration(int64(d) * scale), nil
}
