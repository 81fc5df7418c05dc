import socket
from contextlib import closing

from toolbelt.settings import Settings
from toolbelt.store.database import Database
from toolbelt.store.prepared import Prepared


async def test_the_kernel_gives_up_on_a_silent_server_within_seconds(postgres):
    def patience(link):
        with socket.fromfd(link.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as ours:
            names = socket.TCP_KEEPIDLE, socket.TCP_USER_TIMEOUT
            return [ours.getsockopt(socket.IPPROTO_TCP, name) for name in names]

    with closing(Database(Settings(database_url=postgres.new_database()))) as database:
        assert await database.peek(patience) == [5, 15_000]


async def test_the_options_in_the_url_are_kept_beside_ours(postgres):
    url = f"{postgres.new_database()}?options=-csearch_path%3Dtools"
    with closing(Database(Settings(database_url=url))) as database:
        assert await database.peek(Prepared("SHOW search_path")) == [("tools",)]
        assert await database.peek(Prepared("SHOW idle_in_transaction_session_timeout")) == [("4s",)]
