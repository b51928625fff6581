// Package modes is the queue's policy, free of I/O: the settings that decide what a busy session
// does with a message, their precedence, the chat commands that change them, and the prompts
// that stand for several messages.
package modes
