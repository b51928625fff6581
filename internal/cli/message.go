package cli

import (
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/modes"
)

// maxInput bounds what is read for one message. The ingress has its own limit, which is lower by default.
const maxInput = 32 << 20

// messageFlags adds the flags that send and chat share, which fill in.
func messageFlags(cmd *cobra.Command, in *client.Input) {
	choiceFlag(cmd, &in.Queue.Mode, "mode", "if the session is busy", "steer", "queue", "steer-backlog", "followup", "collect", "interrupt")
	choiceFlag(cmd, &in.Stream, "stream", "how the reply streams", "partial", "block", "off")
	laneFlag(cmd, &in.Lane, "the lane to run in (default main)")
	flags := cmd.Flags()
	flags.Func("debounce", "the quiet `duration` before a waiting turn starts", func(s string) error {
		d, err := modes.ParseDuration(s)
		in.Queue.DebounceMS = new(d.Milliseconds())
		return err
	})
	flags.StringVar((*string)(&in.Sender), "sender", "", "the name that the agent sees")
	flags.StringVar((*string)(&in.Owner), "owner", "", "who may cancel the message (default anyone)")
	flags.StringVar((*string)(&in.Tenant), "tenant", "", "whose share of the lane the session uses")
	flags.StringVar((*string)(&in.Channel), "channel", "", "the chat platform, for per-channel settings and the reply's route")
}

// decoded reads text as editors and Windows shells save it, byte order mark and all.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
