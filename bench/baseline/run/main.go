// Command run is the baseline for an agent's run and chat commands.
//
//	run API_BASE REQUEST_FILE TAPE_FILE
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/bubgen/bubgen/bench/baseline/turn"
)

func main() {
	request, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	reply, err := turn.Run(http.DefaultClient, os.Args[1], request, os.Args[3], func(string) {})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply)
}
