package client_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/client"
)

func TestLongValuesAreEncodedAsShortOnesAre(t *testing.T) {
	for _, unit := range []string{"a", "é\"\n", "x😀", "会话\\", "\x80", "a\xf0\x9f"} {
		for _, count := range []int{1, 32 << 10, 100_001} {
			text := strings.Repeat(unit, count)
			data := json.RawMessage("[\r\n" + strings.Repeat(`"a\n b",`+"\n", count) + "1]")
			value := []any{client.Reply{Text: text, Segments: []string{"short", text + "!", text}, Data: data}, map[string]any{"text": text}}

			var encoded bytes.Buffer
			if err := client.Encode(&encoded, value); err != nil {
				t.Fatal(err)
			}
			plain, err := json.Marshal(value)
			var got, want any
			if err != nil || json.Unmarshal(plain, &want) != nil || json.Unmarshal(encoded.Bytes(), &got) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%d of %q: got %.200s, %v", count, unit, &encoded, err)
			}
			if at := bytes.IndexAny(encoded.Bytes(), "\r\n"); at != encoded.Len()-1 {
				t.Errorf("%d of %q: the line ends at %d of %d", count, unit, at, encoded.Len())
			}
		}
	}
}
