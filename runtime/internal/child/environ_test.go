package child_test

import (
	"os"
	"testing"

	"github.com/bubgen/bubgen/runtime/internal/child"
)

func TestWithholdCredentials(t *testing.T) {
	for entry, expected := range map[string]bool{
		"GITHUB_TOKEN=x": true, "PGPASSWORD=x": true, "MYSQL_PWD=x": true, "AWS_SECRET_ACCESS_KEY=/dummy+base64": true, "AWS_ACCESS_KEY_ID=x": true,
		"STRIPE_KEY=x": true, "npm_config__authToken=x": true, "SENTRY_DSN=x": true, "DATABASE_URL=postgres://u:pw@db/app": true,
		"REDIS_URL=redis://:p%w@db": true, "DB=Server=db;Password=x": true, "GOPROXY=direct,https://u:pw@example.com": true, "X=ghp_dummydummydummydummy": true,

		"PATH=/bin": false, "PWD=/missing": false, "OLDPWD=/missing": false, "GIT_CONFIG_KEY_0=user.name": false, "MAX_TOKENS=4096": false,
		"TOKENIZERS_PARALLELISM=false": false, "GIT_AUTHOR_EMAIL=a@example.com": false, "DATABASE_URL=postgres://u@db/app": false,
		"SSH_AUTH_SOCK=/missing": false, "TOKEN_FILE=" + os.TempDir(): false, "PASSED_TOKEN=x": false,
	} {
		passed, withheldNames := child.WithholdCredentials([]string{entry}, []string{"PASSED_*"})
		if (len(withheldNames) == 1) != expected || (len(passed) == 0) != expected {
			t.Errorf("%s: passed %q, expected withheld: %t", entry, passed, expected)
		}
	}
}
