// Methods that differ only in their receivers, in a package whose path has a dot.
package main

import (
	"os"

	store "example.org/acme/ledger/store.v2"
)

func main() {
	turns := 1000000 * len(os.Args)
	if (&store.Reader{}).Next(turns)+(&store.Writer{}).Next(turns) == 7 {
		os.Exit(1)
	}
}
