// Command dbos is a peer in Troupe's benchmark: a chain of DBOS steps that do nothing.
//
//	dbos STEPS POSTGRES_URL
//
// For each line on standard input it runs the chain once and prints the milliseconds that took.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

func chain(ctx dbos.Context, steps int) (n int, err error) {
	for range steps {
		if n, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return n + 1, nil }); err != nil {
			return 0, err
		}
	}
	return n, nil
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: dbos STEPS POSTGRES_URL")
	}
	steps, err := strconv.Atoi(os.Args[1])
	check(err)
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: os.Args[2], Logger: slog.New(slog.DiscardHandler)})
	check(err)
	dbos.RegisterWorkflow(ctx, chain)
	check(dbos.Launch(ctx))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		began := time.Now()
		run, err := dbos.RunWorkflow(ctx, chain, steps)
		check(err)
		n, err := run.GetResult()
		check(err)
		if n != steps {
			log.Fatalf("the chain counted to %d, not %d", n, steps)
		}
		fmt.Println(time.Since(began).Seconds() * 1000)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
