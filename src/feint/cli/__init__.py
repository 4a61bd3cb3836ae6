"""Arguments in, text out. Commands import their work late, so that --help is instant."""
