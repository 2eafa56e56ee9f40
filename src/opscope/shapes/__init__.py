"""Works out the shapes that a file leaves open, from what each op means. It knows no format."""
