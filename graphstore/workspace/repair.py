"""A generation's tables and its graph hold the same rows, so either can be made again from the other."""

from patchkin.graphstore.workspace.writer import Writer


def restore_graph(writer: Writer) -> None:
    """Bring the graph up to date if it is lost, half written or of another generation."""
    with writer.graph() as graph:
        current = not writer.state.generation or graph.is_current()
    if not current:
        writer.publish()


def restore_tables(writer: Writer, *, thorough: bool = False) -> bool:
    """Take lost or damaged tables back from the graph. False if that has lost them too."""
    generation = writer.generation
    if not writer.state.generation or not (damaged := generation.damaged(thorough=thorough)):
        return True
    with writer.graph() as graph:
        if not graph.is_current():
            return False
        for table in damaged:
            generation[table] = graph.rows(table).to_pandas().sort_values(table.keys)
    return True
