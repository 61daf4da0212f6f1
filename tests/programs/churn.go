// churn: collects garbage, which the runtime does on a stack of its own.
package main

import "runtime"

type link struct{ next *link }

func main() {
	var list *link
	for i := 0; i < 500000; i++ {
		list = &link{list}
	}
	for i := 0; i < 40; i++ {
		runtime.GC()
	}
	runtime.KeepAlive(list)
}
