package schema_test

import (
	"fmt"

	"github.com/bubgen/bubgen/internal/schema"
)

func Example() {
	s, err := schema.Parse([]byte(`{"type": "object", "required": ["city"],
		"properties": {"city": {"type": "string"}, "days": {"type": "integer", "default": 1}}}`))
	if err != nil {
		panic(err)
	}
	arguments, err := s.FromWords([]string{"Oslo"}) // As in ",weather.forecast Oslo".
	if err != nil {
		panic(err)
	}
	var forecast struct {
		City string `json:"city"`
		Days int    `json:"days"`
	}
	err = s.Decode(arguments, &forecast)
	fmt.Println(forecast, err)
	// Output: {Oslo 1} <nil>
}
