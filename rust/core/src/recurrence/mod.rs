//! A memory of normal patches, and the search for the nearest.
