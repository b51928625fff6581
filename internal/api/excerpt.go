package api

import "github.com/laneq/laneq/redisq"

// An excerpt is the number of characters that ?excerpt keeps of each text. Zero keeps everything.
type excerpt int

func (n excerpt) cutMessage(m *redisq.Message) {
	if n > 0 {
		m.Text, m.Data = n.of(m.Text), nil
	}
}

func (n excerpt) cutReply(r *redisq.Reply) {
	if n > 0 && r != nil {
		*r = redisq.Reply{Text: n.of(r.Text), Silent: r.Silent}
	}
}

func (n excerpt) of(text string) string {
	for offset := range text {
		if n--; n < 0 {
			return text[:offset]
		}
	}
	return text
}
