package modes

import "fmt"

// SettingsAnswer is the chat's answer to Show, Store or Reset. Every field of effective must be set.
func SettingsAnswer(a Action, effective Settings, waiting int) string {
	lead := "Queue settings"
	switch a {
	case Store:
		lead = "Queue settings saved"
	case Reset:
		lead = "Queue settings reset"
	}
	return fmt.Sprintf("%s: mode %s, debounce %v, cap %d, drop %s. %s waiting.",
		lead, effective.Mode, *effective.Debounce, effective.Cap, effective.Drop, count(waiting, "message"))
}

// StopAnswer is the chat's answer to Stop.
func StopAnswer(stoppedRun bool, cancelled int, forbidden bool) string {
	switch {
	case forbidden:
		return "Nothing was stopped: this work belongs to someone else."
	case stoppedRun && cancelled > 0:
		return "Stopped the run and cancelled " + count(cancelled, "waiting message") + "."
	case stoppedRun:
		return "Stopped the run."
	case cancelled > 0:
		return "Cancelled " + count(cancelled, "waiting message") + "."
	default:
		return "Nothing to stop."
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
