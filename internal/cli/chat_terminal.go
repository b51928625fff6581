package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

var (
	faint      = lipgloss.NewStyle().Faint(true)
	userStyle  = lipgloss.NewStyle().Bold(true)
	noteStyle  = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	typingMark = "› "
)

func chatInTerminal(ctx context.Context, talk *conversation) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	requests := make(chan request, 256)
	screen := &terminalScreen{}
	screen.width.Store(80)
	screen.program = tea.NewProgram(newEditor(talk.session, requests, &screen.width), tea.WithoutSignalHandler())
	talk.screen = screen

	ended := make(chan error, 1)
	go func() {
		ended <- talk.run(ctx, requests)
		screen.program.Send(leaving{})
	}()
	if _, err := screen.program.Run(); err != nil {
		return err
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// terminalScreen prints finished rows above the editor, where they scroll and
// can be copied like any output. Only the row being written is redrawn.
type terminalScreen struct {
	program    *tea.Program
	width      atomic.Int64
	partial    string
	lastStatus string
}

func (s *terminalScreen) said(text string) { s.print(userStyle, s.wrap(typingMark+text)) }
func (s *terminalScreen) note(line string) { s.print(noteStyle, s.wrap("· "+line)) }

func (s *terminalScreen) reply(text string) {
	text = s.partial + text
	rows := s.wrap(text)
	last := len(rows) - 1
	// Wrapping may drop the space that the next word needs.
	s.partial = strings.TrimRight(rows[last], " ") + text[len(strings.TrimRight(text, " ")):]
	s.program.Send(partialRow(s.partial))
	s.print(lipgloss.NewStyle(), rows[:last])
}

func (s *terminalScreen) endReply() {
	if s.partial != "" {
		s.reply("\n")
	}
}

func (s *terminalScreen) status(line string) {
	if line != s.lastStatus {
		s.lastStatus = line
		s.program.Send(statusLine(line))
	}
}

func (s *terminalScreen) wrap(text string) []string {
	text = strings.ReplaceAll(visible(text), "\t", "    ")
	return strings.Split(ansi.Wrap(text, int(s.width.Load())-1, ""), "\n")
}

// print goes row by row, since the renderer cannot insert more than a screenful at once. It skips an empty string.
func (s *terminalScreen) print(style lipgloss.Style, rows []string) {
	for _, row := range rows {
		s.program.Println(cmp.Or(style.Render(row), " "))
	}
}

// What the editor is told.
type (
	partialRow string
	statusLine string
	leaving    struct{}
)

// editor is the live part of the terminal: the reply's last row, the input and a line of help.
type editor struct {
	session  string
	requests chan<- request
	width    *atomic.Int64
	input    textinput.Model
	partial  string
	status   string
	stopping bool
	left     bool
}

func newEditor(session string, requests chan<- request, width *atomic.Int64) *editor {
	input := textinput.New()
	input.Prompt = typingMark
	input.SetVirtualCursor(false)
	input.SetStyles(textinput.Styles{})
	input.Focus()
	return &editor{session: brief(session), requests: requests, width: width, input: input}
}

func (e *editor) Init() tea.Cmd { return nil }

func (e *editor) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case partialRow:
		e.partial = string(msg)
	case statusLine:
		e.status, e.stopping = string(msg), false
	case leaving:
		return e, e.leave()
	case tea.WindowSizeMsg:
		if msg.Width > 4 {
			e.width.Store(int64(msg.Width))
			e.input.SetWidth(msg.Width - 3)
		}
	case tea.KeyPressMsg:
		return e, e.press(msg)
	}
	return e, e.edit(msg)
}

func (e *editor) press(key tea.KeyPressMsg) tea.Cmd {
	name, empty := key.String(), e.input.Value() == ""
	switch {
	case name == "enter" || name == "ctrl+j":
		if e.ask(request{line: e.input.Value()}) {
			e.input.Reset()
		}
	case name == "esc", name == "ctrl+c" && e.status != "" && !e.stopping:
		e.stopping = e.ask(request{stop: true}) && e.status != ""
	case empty && (name == "ctrl+c" || name == "ctrl+d"):
		return e.leave()
	case name == "ctrl+c":
		e.input.Reset()
	default:
		return e.edit(key)
	}
	return nil
}

func (e *editor) edit(msg tea.Msg) (cmd tea.Cmd) {
	e.input, cmd = e.input.Update(msg)
	return cmd
}

// ask never blocks, because the conversation may itself be waiting for the editor.
func (e *editor) ask(r request) bool {
	select {
	case e.requests <- r:
		return true
	default:
		return false
	}
}

func (e *editor) leave() tea.Cmd {
	e.left = true
	return tea.Quit
}

func (e *editor) View() tea.View {
	if e.left {
		return tea.NewView(e.partial + when(e.partial != "", "\n"))
	}
	help := words(" · ", e.session, "idle", "/queue shows the mode", "Ctrl-D leaves")
	if e.status != "" {
		help = words(" · ", e.session, e.status, "keep typing", "Esc stops")
	}
	help = faint.Render(ansi.Truncate(help, int(e.width.Load())-1, "…"))
	view := tea.NewView(e.partial + "\n" + e.input.View() + "\n" + help)
	view.Cursor = e.input.Cursor()
	view.Cursor.Y = 1
	return view
}
