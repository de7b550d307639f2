// Goroutines that never yield. On one processor, only the runtime's signals let the others run.
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

func main() {
	runtime.GOMAXPROCS(1)
	var turn atomic.Int32
	done := make(chan int32)
	for id := int32(0); id < 4; id++ {
		go func(id int32) {
			for next := id; next < 12; next += 4 {
				for !turn.CompareAndSwap(next, next+1) {
				}
			}
			done <- id
		}(id)
	}
	runtime.GC()
	fmt.Println(<-done+<-done+<-done+<-done, turn.Load())

	defer func() { fmt.Println(recover()) }()
	var nowhere *int
	fmt.Println(*nowhere)
}
