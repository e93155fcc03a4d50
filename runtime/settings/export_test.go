package settings

// GetApprovalRecord returns the path and content of the approval record for the .env file at path with content
// text.
func GetApprovalRecord(home, path, text string) (file, content string) {
	return FileApproval{home, path, text}.getRecord()
}
