package agent

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// snapshot is what the store holds. Packed, it is gzip of one line of JSON followed by the file.
type snapshot struct {
	// RunID has said Segments so far. A new attempt voids that text, and the agent would not repeat it.
	RunID    string     `json:"run_id"`
	Segments [][]string `json:"segments"`
	// FollowsUnanswered is true if the conversation did not end with an answer when that run began.
	FollowsUnanswered bool `json:"follows_unanswered,omitzero"`
	// Fallback is how its attempts are to show File, as the attempt FellBackIn has decided.
	Fallback   fallback `json:"fallback,omitzero"`
	FellBackIn int      `json:"fell_back_in,omitzero"`
	// Recap stands for a conversation that outgrew the store, until the model has answered in the new File.
	Recap string `json:"recap,omitzero"`
	File  []byte `json:"-"`
}

func (s snapshot) pack() []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_ = json.NewEncoder(w).Encode(s) // neither strings nor a buffer can fail
	_, _ = w.Write(s.File)
	_ = w.Close()
	return packed.Bytes()
}

func unpack(packed []byte) (s snapshot, err error) {
	if len(packed) == 0 {
		return s, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return s, err
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return s, err
	}
	header, file, _ := bytes.Cut(content, []byte("\n"))
	s.File = file
	err = json.Unmarshal(header, &s)
	return s, err
}
