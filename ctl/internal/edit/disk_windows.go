package edit

// Irreplaceable knows of no obstacle on Windows.
func Irreplaceable(string) string { return "" }
