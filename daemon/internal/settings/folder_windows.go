package settings

// folderID has nothing to tell apart, since Windows does not let a running program's folder be deleted or renamed.
func folderID(string) string { return "" }
