package suggest

// OneEdit reports whether two words differ by one letter that is added, missing, replaced or swapped with the next.
func OneEdit(a, b string) bool { return abs(len(a)-len(b)) <= 1 && distance(a, b) == 1 }
