version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: superfluous-else
    # The import rules of docs/architecture.md. In each, the longest matching prefix decides.
    depguard:
      rules:
        cmd:
          list-mode: lax
          files: ["${config-path}/cmd/**", "!$test"]
          allow: [github.com/bubgen/bubgen/gen]
          deny:
            - { pkg: github.com/bubgen/bubgen/runtime, desc: the command only calls gen }
        gen:
          list-mode: lax
          files: ["${config-path}/gen/**", "!${config-path}/gen/scenario/{result.go,runner/*}", "!$test"]
          allow:
            - github.com/bubgen/bubgen/runtime/settings
            - github.com/bubgen/bubgen/runtime/skill
          deny:
            - { pkg: github.com/bubgen/bubgen/runtime, desc: the generator takes from the runtime only the rules that both need }
            - { pkg: github.com/bubgen/bubgen/cmd, desc: gen does not know its command }
        below-the-project:
          list-mode: lax
          files: ["${config-path}/gen/**", "!${config-path}/gen/{edit,project}/**", "!$test"]
          deny:
            - { pkg: github.com/bubgen/bubgen/gen/project, desc: project composes the other packages }
            - { pkg: github.com/bubgen/bubgen/gen/edit, desc: edit is built on project }
            - { pkg: github.com/bubgen/bubgen/gen/workspace, desc: a stage returns values and does not write to the project }
            - { pkg: github.com/bubgen/bubgen/gen/buildcache, desc: a stage does not know whether its result is cached }
        workspace-and-cache:
          list-mode: lax
          files: ["${config-path}/gen/{buildcache,workspace}/**", "!$test"]
          allow:
            - github.com/bubgen/bubgen/gen/diag
            - github.com/bubgen/bubgen/gen/internal
            - github.com/bubgen/bubgen/gen/manifest
            - github.com/bubgen/bubgen/gen/pack
            - github.com/bubgen/bubgen/gen/resolve
          deny:
            - { pkg: github.com/bubgen/bubgen/gen, desc: locking and caching do not depend on the analysis }
        standard-library-only:
          list-mode: strict
          files: ["${config-path}/runtime/hook/*.go", "${config-path}/templates/*.go", "!$test"]
          allow: [$gostd]
        runtime:
          list-mode: lax
          files: ["${config-path}/runtime/**", "!$test"]
          allow:
            - github.com/bubgen/bubgen/internal
            - github.com/bubgen/bubgen/runtime
            - github.com/bubgen/bubgen/runtime/plugins/chat/internal
          deny:
            - { pkg: github.com/bubgen/bubgen, desc: the SDK holds only runtime/ and the shared packages of internal/ }
            - { pkg: github.com/bubgen/bubgen/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bubgen/bubgen/runtime/plugins, desc: only generated code links a plugin }
            - { pkg: text/template, desc: it defeats the linker's pruning and adds 5 MB to an agent }
            - { pkg: html/template, desc: it imports text/template }
        concepts:
          list-mode: lax
          files:
            - "${config-path}/runtime/{record,settings,skill,tape}/**"
            - "${config-path}/runtime/internal/{disk,recordfile}/**"
            - "${config-path}/internal/{filesystem,rawjson,schema,suggest,textfile,toolpolicy}/**"
            - "!$test"
          deny:
            - { pkg: github.com/bubgen/bubgen/runtime/bub, desc: the contract is built on this package }
            - { pkg: github.com/bubgen/bubgen/runtime/hook, desc: a concept knows no other layer }
        below-the-kernel:
          list-mode: lax
          files:
            - "${config-path}/runtime/**"
            - "!${config-path}/runtime/{kernel,bubtest}/**"
            - "!$test"
          deny:
            - { pkg: github.com/bubgen/bubgen/runtime/kernel, desc: a built-in plugin uses only what an outside one can }
            - { pkg: github.com/bubgen/bubgen/runtime/bubtest, desc: it is for tests }
  exclusions:
    generated: disable
    presets: [std-error-handling]
    rules:
      # Generated wiring spells out embedded fields, which may be ambiguous, and checks every result for nil.
      - { path: 'cmd/[^/]+/wiring\.go$', linters: [staticcheck], text: 'QF1008|SA4023' }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bubgen/bubgen]
