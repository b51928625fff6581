package session

import (
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
)

// Command acts on a chat command and keeps its answer, unless the session has the message's id.
func (s *Session) Command(m *schema.Message, command modes.Command, configured modes.Settings) Receipt {
	if first := s.Status(m.Id); first != nil || s.fault != nil {
		return Receipt{Record: first, Duplicate: true}
	}
	answer := &schema.Answer{Command: command.Name, Ok: true}
	switch command.Action {
	case modes.Invalid:
		answer.Ok, answer.Text = false, command.Problem
	case modes.Stop:
		did := s.AbortAll(Requester{Name: m.Owner})
		answer.Ok, answer.Text = !did.Forbidden, modes.StopAnswer(did.Run != 0 || did.Children > 0, len(did.Cancelled), did.Forbidden)
	default:
		switch command.Action {
		case modes.Store:
			s.setOverride(command.Settings.Or(s.OverrideSettings()))
		case modes.Reset:
			s.Override = nil
		}
		answer.Text = modes.SettingsAnswer(command.Action, s.OverrideSettings().Or(configured), s.WaitingCount())
	}
	record := &schema.Record{State: Completed, Answer: answer}
	s.Deleted = false
	if m.Tenant != "" {
		s.LastTenant = m.Tenant
	}
	s.putFinal(m.Id, record)
	reply := &schema.Reply{Segments: []string{answer.Text}}
	s.deliver(m, 0, &schema.Delivery{Kind: DeliveryAnswer, Ids: []string{m.Id}, State: Completed, Reply: reply})
	return Receipt{Record: record}
}

// OverrideSettings returns what /queue has stored.
func (s *Session) OverrideSettings() modes.Settings {
	o := s.Override
	if o == nil {
		return modes.Settings{}
	}
	settings := modes.Settings{Mode: modes.Mode(o.Mode), Cap: int(o.Cap), Drop: modes.Drop(o.Drop)}
	if o.Debounce != nil {
		settings.Debounce = new(time.Duration(*o.Debounce) * time.Millisecond)
	}
	return settings
}

func (s *Session) setOverride(settings modes.Settings) {
	if settings == (modes.Settings{}) {
		return
	}
	s.Override = &schema.QueueSettings{Mode: string(settings.Mode), Cap: int64(settings.Cap), Drop: string(settings.Drop)}
	if settings.Debounce != nil {
		s.Override.Debounce = new(Millis(*settings.Debounce))
	}
}
