package instance

import "time"

// Counts add up over all processes of an instance.
type Counts struct {
	Calls, FailedCalls int64
	CallTime           time.Duration
	Restarts           int
}

// Status describes an instance. It holds no secret.
type Status struct {
	Counts
	State     State
	PID       int
	StartedAt time.Time
	InFlight  int
	LastError string
	// Warnings name what is missing from its lists.
	Warnings []string
	// Target is its command line or URL.
	Target string
}

// Status describes the instance as it is now.
func (i *Instance) Status() Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	status := Status{Counts: i.counts, State: i.state, InFlight: len(i.calls), LastError: i.lastError}
	if r := i.run; r != nil {
		status.PID, status.StartedAt = r.pid, i.startedAt
		for _, list := range r.lists {
			if list.failure != "" {
				status.Warnings = append(status.Warnings, list.failure)
			}
		}
	}
	if offered := i.Offer().Catalog; offered != nil {
		for _, list := range offered.Lists {
			for _, fault := range list.Faults {
				status.Warnings = append(status.Warnings, i.secrets.String(fault))
			}
		}
	} else if status.LastError == "" {
		status.LastError = i.shelf.Contents().Failure
	}
	status.Target = i.secrets.URL(i.Launch.URL)
	if i.Launch.URL == "" {
		status.Target = i.secrets.Command(i.Launch.Command, i.Launch.Args)
	}
	return status
}

// InUse reports whether a process runs, or is starting, for more than a look at its catalog.
func (i *Instance) InUse() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.wish == serve && (i.state == Ready || i.state == Starting && i.failures == 0)
}
