package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/base/fault"
)

// containerLimit returns the memory limit of the process's cgroup, of version 1 or 2, or 0 if none is known.
func containerLimit() budget.Budget {
	limit, err := memlimit.FromCgroup()
	if err != nil {
		return 0
	}
	return budget.Budget(min(limit, math.MaxInt64))
}

// mappedBytes returns how much of the program's file is resident, or 0 if the system does not tell.
func mappedBytes() int64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	status, _ := self.NewStatus()
	return int64(status.RssFile)
}

// readMemory returns the value of --memory. Its default shrinks to fit a container's limit, which is 0 if there is none.
func readMemory(s *settings, container budget.Budget) budget.Budget {
	if s.isSet("memory") {
		memory := budget.Budget(s.size("memory"))
		if memory < budget.Least {
			s.refuse("memory", fmt.Sprintf("is less than the %s that the program needs", budget.Least), "write a number and a unit, such as 256MiB")
		}
		if container > 0 && memory > container {
			slog.Warn("--memory is above the container's limit, so the system may kill this run; leave the flag out to fit the limit",
				"memory", memory.String(), "limit", container.String())
		}
		return memory
	}
	if container == 0 {
		return budget.Default
	}
	if container < budget.Least {
		tooSmall := fault.Usagef("the container's memory limit is %s, less than the %s that the program needs", container, budget.Least)
		s.err = cmp.Or(s.err, fault.Hint(tooSmall, fmt.Sprintf("raise the limit to %s or more", budget.Least)))
	}
	return budget.DefaultWithin(container)
}

const (
	// A delivery's large buffers hold no pointers, so collecting often costs little.
	deliveryGrowth = 50
	// A round begins with an empty heap and is over in a moment, so it would otherwise spend much of that collecting.
	mergeGrowth = 300
	// The first collection comes at so many percent of 4 MiB.
	firstGrowth = 1000
)

// limitMemory has the garbage collector keep the heap within the budget.
// Below that limit, the heap may grow by growth percent between two collections.
func limitMemory(memory budget.Budget, growth int) {
	debug.SetMemoryLimit(memory.CollectorLimit(mappedBytes()))
	if os.Getenv("GOGC") != "" {
		return
	}
	// A heap that grows from nothing by halves would be collected a dozen times in its first moments.
	// The first collection frees the array below, and so brings in the usual growth.
	debug.SetGCPercent(firstGrowth)
	runtime.AddCleanup(new([64]byte), func(growth int) { debug.SetGCPercent(growth) }, growth)
}
