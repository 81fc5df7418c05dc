from alembic import context

from toolbelt.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata(),
    render_as_batch=True,
    render_item=lambda kind, item, _: "sa.String()" if type(item).__name__ == "AutoString" else False,
)
with context.begin_transaction():
    context.run_migrations()
