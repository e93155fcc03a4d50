package diag

// A Code identifies a kind of diagnostic. Codes are stable across releases, unlike
// messages. Each one must be listed in docs/diagnostics.md, which describes it.
type Code string

// Codes for the manifest.
const (
	ManifestTooComplex    Code = "manifest-too-complex"
	InvalidTOML           Code = "invalid-toml"
	MissingName           Code = "missing-name"
	UnknownExclusion      Code = "unknown-exclusion"
	AmbiguousExclusion    Code = "ambiguous-exclusion"
	ExtendsCycle          Code = "extends-cycle"
	ExtendsTooDeep        Code = "extends-too-deep"
	UnknownBase           Code = "unknown-base"
	PathOutsideModule     Code = "path-outside-module"
	ModifiedBase          Code = "modified-base"
	FinalViolation        Code = "final-violation"
	UnknownFinal          Code = "unknown-final"
	InvalidInstructions   Code = "invalid-instructions"
	UneditableList        Code = "uneditable-list"
	UnknownKey            Code = "unknown-key"
	MisplacedKey          Code = "misplaced-key"
	InvalidValueType      Code = "invalid-value-type"
	EmptyEntry            Code = "empty-entry"
	InvalidName           Code = "invalid-name"
	InvalidVersion        Code = "invalid-version"
	InvalidBuildTag       Code = "invalid-build-tag"
	UnknownTarget         Code = "unknown-target"
	InvalidSDKMode        Code = "invalid-sdk-mode"
	DuplicateDistribution Code = "duplicate-distribution"
)

// Codes for the plugin list.
const (
	InvalidPluginEntry Code = "invalid-plugin-entry"
	UnknownPlugin      Code = "unknown-plugin"
	InvalidImportPath  Code = "invalid-import-path"
	DuplicatePlugin    Code = "duplicate-plugin"
	PluginNameConflict Code = "plugin-name-conflict"
	MissingDirectory   Code = "missing-directory"
	NotADirectory      Code = "not-a-directory"
	MissingPackage     Code = "missing-package"
	UnimportablePlugin Code = "unimportable-plugin"
	ModulePathConflict Code = "module-path-conflict"
	EmptyPlugin        Code = "empty-plugin"
)

// Codes for Go source, directives and struct tags.
const (
	CompileError       Code = "compile-error"
	InaccessibleType   Code = "inaccessible-type"
	UnknownDirective   Code = "unknown-directive"
	MalformedDirective Code = "malformed-directive"
	MisplacedDirective Code = "misplaced-directive"
	InvalidDirective   Code = "invalid-directive"
	MalformedTag       Code = "malformed-tag"
	CgoDisabled        Code = "cgo-disabled"
	UnknownTag         Code = "unknown-tag"
	UnenforcedTag      Code = "unenforced-tag"
	InvalidConstraint  Code = "invalid-constraint"
)

// Codes for hooks.
const (
	UnknownHook             Code = "unknown-hook"
	AmbiguousHook           Code = "ambiguous-hook"
	InvalidHookParameter    Code = "invalid-hook-parameter"
	InvalidHookResult       Code = "invalid-hook-result"
	DuplicateImplementation Code = "duplicate-implementation"
	RecursiveHook           Code = "recursive-hook"
	UnwiredDeclaration      Code = "unwired-declaration"
	PromotedMethodMismatch  Code = "promoted-method-mismatch"
	AmbiguousPromotion      Code = "ambiguous-promotion"
	NilEmbeddedField        Code = "nil-embedded-field"
	EmbeddedPlugin          Code = "embedded-plugin"
	MissingHookOwner        Code = "missing-hook-owner"
	UncalledHook            Code = "uncalled-hook"
	InvalidHookspec         Code = "invalid-hookspec"
	InvalidOrder            Code = "invalid-order"
)

// Codes for constructors.
const (
	InvalidConstructor  Code = "invalid-constructor"
	MissingDependency   Code = "missing-dependency"
	AmbiguousDependency Code = "ambiguous-dependency"
	DependencyCycle     Code = "dependency-cycle"
)

// Codes for settings.
const (
	UnusedConfig        Code = "unused-config"
	InvalidConfig       Code = "invalid-config"
	UnexportedField     Code = "unexported-field"
	TooManyFields       Code = "too-many-fields"
	InvalidDefault      Code = "invalid-default"
	UnknownSetting      Code = "unknown-setting"
	InvalidSettingValue Code = "invalid-setting-value"
	DuplicateSetting    Code = "duplicate-setting"
	SettingConflict     Code = "setting-conflict"
	DroppedSetting      Code = "dropped-setting"
	UnknownChannel      Code = "unknown-channel"
	UnknownProvider     Code = "unknown-provider"
	InvalidLock         Code = "invalid-lock"
)

// Codes for tools.
const (
	InvalidToolName        Code = "invalid-tool-name"
	ToolNameConflict       Code = "tool-name-conflict"
	InvalidToolSignature   Code = "invalid-tool-signature"
	InvalidToolArgument    Code = "invalid-tool-argument"
	UnknownTool            Code = "unknown-tool"
	InvalidToolPattern     Code = "invalid-tool-pattern"
	MissingToolDescription Code = "missing-tool-description"
)

// Codes for skills.
const (
	InvalidSkillsVariable Code = "invalid-skills-variable"
	MissingSkillFile      Code = "missing-skill-file"
	OmittedSkillFile      Code = "omitted-skill-file"
	InvalidSkill          Code = "invalid-skill"
	NonconformingSkill    Code = "nonconforming-skill"
	DuplicateSkill        Code = "duplicate-skill"
	SkillTooLarge         Code = "skill-too-large"
	SkillContainsProject  Code = "skill-contains-project"
)

// Codes for the lock file and skills from git.
const (
	InvalidLockFile       Code = "invalid-lock-file"
	UnreviewedPlugin      Code = "unreviewed-plugin"
	InvalidGitSkill       Code = "invalid-git-skill"
	UnreachableRepository Code = "unreachable-repository"
	UnknownGitRef         Code = "unknown-git-ref"
	SkillDigestMismatch   Code = "skill-digest-mismatch"
)

// Codes for scenarios.
const (
	InvalidScenario Code = "invalid-scenario"
	ScenarioFailed  Code = "scenario-failed"
	StaleRecording  Code = "stale-recording"
)

// Codes for the project and its releases.
const (
	InvalidGoMod       Code = "invalid-go-mod"
	UntidyGoMod        Code = "untidy-go-mod"
	ReplaceConflict    Code = "replace-conflict"
	VersionConflict    Code = "version-conflict"
	IgnoredBuildTag    Code = "ignored-build-tag"
	LoadFailed         Code = "load-failed"
	BubgenTooOld       Code = "bubgen-too-old"
	GoTooOld           Code = "go-too-old"
	UnwiredTarget      Code = "unwired-target"
	OutputConflict     Code = "output-conflict"
	StaleOutput        Code = "stale-output"
	ModifiedSDK        Code = "modified-sdk"
	AbsoluteReplace    Code = "absolute-replace"
	MissingLinuxTarget Code = "missing-linux-target"
	MissingImageShell  Code = "missing-image-shell"
	MissingLicense     Code = "missing-license"
	InvalidReleaseFile Code = "invalid-release-file"
	InvalidReleaseURL  Code = "invalid-release-url"
	InvalidBaseImage   Code = "invalid-base-image"
	IOError            Code = "io-error"
)
