package api

import (
	"testing"

	"github.com/laneq/laneq/redisq"
)

func TestAnOutcomeIsSilentIfItsReplyIs(t *testing.T) {
	for reply, want := range map[*redisq.Reply]bool{nil: false, {Text: "Hello"}: false, {Silent: true}: true} {
		message, event := wireMessage(redisq.Status{Reply: reply}), wireEvent(redisq.Event{Reply: reply})
		if message.Silent != want || event.Silent != want {
			t.Errorf("%+v gave %+v and %+v", reply, message, event)
		}
	}
}
