package process

import (
	"errors"
	"strings"
)

// percentVariable holds a percent sign. cmd.exe has no escape for one on its
// command line, but does not expand the result of an expansion.
const percentVariable = "MCPMUX_PERCENT"

// batchCommandLine has cmd.exe run a .cmd or .bat launcher, such that a
// program to which that passes %* gets args as they are.
func batchCommandLine(path string, args []string) (string, error) {
	words := []string{`"` + path + `"`}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", errors.New("a .cmd or .bat file cannot take an argument with a line break; run the program behind it directly")
		}
		words = append(words, quoteForBatch(arg))
	}
	line := strings.ReplaceAll(strings.Join(words, " "), "%", "%"+percentVariable+"%")
	return `cmd.exe /d /s /e:on /v:off /c "` + line + `"`, nil
}

// quoteForBatch serves two readers: cmd.exe, for which every quote toggles, and
// the program, for which backslashes count before a quote.
func quoteForBatch(arg string) string {
	const plain = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/\@+`
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	parts := strings.Split(arg, `"`)
	for i, part := range parts {
		parts[i] = part + part[len(strings.TrimRight(part, `\`)):]
	}
	return `"` + strings.Join(parts, `""`) + `"`
}
