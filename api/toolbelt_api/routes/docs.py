"""Swagger UI. It shares an origin with the console's cookie, so its files are pinned by hash."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

FILES = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0"
PAGE = f"""<!doctype html>
<title>Toolbelt API</title>
<link rel="stylesheet" href="{FILES}/swagger-ui.css" crossorigin="anonymous"
  integrity="sha384-z/AtSaOHGn5MJ5auAHXUypohywlIWLBZo1jeGmhdpVIbCnFhxAH92cwdV41oyINc">
<div id="docs"></div>
<script src="{FILES}/swagger-ui-bundle.js" crossorigin="anonymous"
  integrity="sha384-fUpRgC19yPykTqzdrUbdAg8NTiu16NEKf9U12J+IJWCg8/1mEI8f2+PEIz60Wyd+"></script>
<script>SwaggerUIBundle({{url: "openapi.json", dom_id: "#docs", validatorUrl: null}})</script>
"""

root_router = APIRouter()


@root_router.get("/docs", include_in_schema=False)
async def docs() -> HTMLResponse:
    return HTMLResponse(PAGE, headers={"Content-Security-Policy": "frame-ancestors 'none'"})
