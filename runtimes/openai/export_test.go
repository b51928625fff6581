package openai

// NextRequest does all that a run does between loading a conversation and sending its first request.
func NextRequest(stored []byte) ([]byte, error) {
	c, err := openConversation(stored, "next")
	if err != nil {
		return nil, err
	}
	c.add(message{Role: roleUser, Content: "next"})
	c, _ = c.trimmed(len(stored) * 2).views()
	return requestBody(Config{}, c.messages, nil)
}
