"""W3C Speech Recognition Grammar Specification 1.0, in its ABNF and XML forms."""
