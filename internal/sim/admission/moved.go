package admission

// FromLimit is the text of SourceLimit in Origin.Source.
const FromLimit = "limit"
