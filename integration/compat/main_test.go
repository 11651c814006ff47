// Package compat tests what must not change between releases: the stored
// state, the public Go API, the builds, and the direction of imports.
package compat
