"""A generation's tables and its graph hold the same rows, so either can be made again from the other."""

from patchkin.graphstore.workspace.storage import Reader
from patchkin.graphstore.workspace.writer import Writer


def restore_graph(reader: Reader, store: str | None = None) -> None:
    """Rebuild the graph if it is lost, half written or of another generation."""
    with reader.graph(store) as graph:
        if reader.state.generation and not graph.is_current():
            with graph.edit() as edit:
                reader.generation.fill(edit)
            graph.confirm()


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
