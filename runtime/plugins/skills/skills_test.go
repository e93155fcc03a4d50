package skills_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/skills"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/skill"
)

func newPackedSkill(name, description, body string) skill.Skill {
	return skill.Skill{Name: name, Description: description, Files: []skill.File{{Path: "SKILL.md", Data: "---\ndescription: d\n---\n" + body}}}
}

func startPlugin(t *testing.T, builtIn ...skill.Skill) (*skills.Plugin, *bub.State, *bubtest.Agent) {
	wire := func(w *kernel.Wiring) error {
		w.Configure(settings.Field{Key: "jira.url", Value: new(string), Default: "http://jira/$SKILL_DIR"}, settings.Field{Key: "jira.token", Value: new(bub.Secret)})
		return nil
	}
	host := bubtest.Start(t, kernel.Distribution{Skills: builtIn, Wire: wire}, bubtest.Setting("jira.token", "marker"))
	return skills.New(host), host.State(bubtest.Message("")), host
}

func callSkillTool(p *skills.Plugin, state *bub.State, name string) string {
	text, err := p.Use(state, skills.UseArgs{Name: name})
	return (&bub.ToolResult{Text: text, Err: err}).String()
}

func assertContains(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %.500q, expected %q", got, part)
	}
}

func TestPlaceholders(t *testing.T) {
	s := newPackedSkill("jira", "d", "$SKILL_DIR/a ${SKILL_DIR}b ${config.jira.url} ${ config.jira.token } <${config.none}> $$SKILL_DIR $$ $1 $PYTHONPATH $ACME_JIRA_TOKEN\n$PYTHON!")
	p, state, host := startPlugin(t, s)
	dir, _ := host.SkillDir(s)
	got := callSkillTool(p, state, "JIRA")
	assertContains(t, got, fmt.Sprintf("%s/a %[1]sb http://jira/$SKILL_DIR [secret] <> $SKILL_DIR $$ $1 $PYTHONPATH $ACME_JIRA_TOKEN\n", dir))
	if strings.Contains(got, "$PYTHON!") {
		t.Errorf("$PYTHON stays in %q", got)
	}
}

func TestSystemPrompt(t *testing.T) {
	p, state, host := startPlugin(t, newPackedSkill("path", "Walks.", "WALK"), newPackedSkill("pdf", "Reads\n  them.", "READ"), newPackedSkill("pdf-fill", "Fills.", "FILL"))
	plain := p.SystemPrompt(bub.Text("echo $PATH costs $5"), state)
	assertContains(t, plain, "- path: Walks.\n- pdf: Reads them.\n- pdf-fill: Fills.\n")
	if _, err := os.Stat(skill.GetUnpackDir(host.Home())); err == nil {
		t.Error("a skill was unpacked before its use")
	}
	for prompt, bodies := range map[string]string{"use $pdf.": "READ", "用$pdf-fill处理": "FILL", "$pdf, $path and $pdf": "READWALK", "$pdfs": ""} {
		rest, stable := strings.CutPrefix(p.SystemPrompt(bub.Text(prompt), state), plain)
		got := strings.Join(regexp.MustCompile(`READ|WALK|FILL`).FindAllString(rest, -1), "")
		if !stable || got != bodies {
			t.Errorf("%s adds %q", prompt, rest)
		}
	}
	assertContains(t, callSkillTool(p, state, "pdf-fil"), "did you mean pdf-fill?")

	state.AllowedSkills = []string{"PDF"}
	if got := p.SystemPrompt(bub.Text("$path"), state) + callSkillTool(p, state, "") + callSkillTool(p, state, "path"); strings.Contains(strings.ToUpper(got), "WALK") {
		t.Errorf("a skill that is not allowed shows in %q", got)
	}
	assertContains(t, callSkillTool(p, state, "pdf"), "READ")
	state.AllowedSkills = []string{}
	if got := p.SystemPrompt(bub.Text("$pdf"), state); got != "" {
		t.Errorf("with no skills: %q", got)
	}
}

func TestLargeCatalogueKeepsEverySkillFindable(t *testing.T) {
	const skillCount = 445
	var many []skill.Skill
	for i := range skillCount {
		many = append(many, newPackedSkill(fmt.Sprintf("s%03d", i), fmt.Sprintf("Topic %03d. %s keyword%03[1]d", i, strings.Repeat("common ", 50)), ""))
	}
	p, state, _ := startPlugin(t, many...)
	prompt := p.SystemPrompt(nil, state)
	if len(prompt) > 65<<10 {
		t.Errorf("the prompt has %d bytes", len(prompt))
	}
	assertContains(t, prompt, "query")
	for i, s := range many {
		assertContains(t, prompt, fmt.Sprintf("- %s: Topic %03d. common", s.Name, i))
		matches, _ := p.Use(state, skills.UseArgs{Query: fmt.Sprintf("Common keyword%03d", i)})
		assertContains(t, matches, "<available_skills>\n- "+s.Name+": "+s.Description+"\n")
	}
	matches, _ := p.Use(state, skills.UseArgs{Query: "absent"})
	assertContains(t, matches, "No skill matches")
}

func TestShippedSkillsFollowTheSpec(t *testing.T) {
	for _, name := range []string{"repo-map", "skill-creator"} {
		data, err := fs.ReadFile(skills.Skills, path.Join("skills", name, "SKILL.md"))
		if _, problems := skill.Parse(data, name); err != nil || problems != nil || strings.Contains(strings.ToLower(string(data)), "bub") {
			t.Errorf("%s: %v, %v", name, err, problems)
		}
	}
}

func TestRepoMapScript(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs sh")
	}
	dir := t.TempDir()
	for _, name := range []string{"README.md", "cmd/my tool/main.go", "node_modules/x/index.js"} {
		name = filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	out, err := exec.Command("sh", "skills/repo-map/scripts/map.sh", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, part := range []string{": 2 files", "1 cmd/my tool/", "1 .go", "  README.md", "  cmd/my tool/main.go"} {
		assertContains(t, string(out), part)
	}
}

func TestOneMessageLoads16Skills(t *testing.T) {
	var many []skill.Skill
	var prompt strings.Builder
	for i := range 17 {
		many = append(many, newPackedSkill(fmt.Sprintf("s%02d", i), "d", "BODY"))
		fmt.Fprintf(&prompt, "$s%02d ", i)
	}
	p, state, _ := startPlugin(t, many...)
	if got := strings.Count(p.SystemPrompt(bub.Text(prompt.String()), state), "BODY"); got != 16 {
		t.Errorf("%d skills were loaded", got)
	}
}
