"""What a notebook would show of the outputs that IPython captured."""


def markdown_of(captured):
    """Each piece of computed prose, in its place on the page and as its last update left it."""
    places = {}
    for number, output in enumerate(captured.outputs):
        if "text/markdown" in output.data:
            places[output.transient.get("display_id", number)] = output.data["text/markdown"]
    return list(places.values())
