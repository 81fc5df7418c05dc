"""HTML, whole or reduced to its main text."""

import html
import re

import html_to_markdown
import trafilatura

from .job import Job

_TITLE = re.compile(r"<title\b[^<>]*>([^<]*)", re.IGNORECASE)
# The library writes `&lt;b&gt;` as a live tag, and its own remedy escapes every hyphen and full stop too.
_CODE_OR_LITERAL_TAG = re.compile(
    r"<(pre|code|kbd|samp|script|style)\b.*?(?:</\1>|\Z)|&(?:lt|#60|#x3c);(?=[a-z/!?])", re.I | re.S
)
_INLINE_PICTURE = re.compile(r"<img\b[^<>]*?\bsrc=.?data:", re.IGNORECASE)
_LINK_TARGET = re.compile(r"\]\([^)\s]*\)")
_NAVIGATION = ("nav", "aside", "footer", "[role=navigation]", "[role=contentinfo]")
_MIN_ARTICLE_CHARACTERS = 1_500
_MIN_BODY_SHARE = 0.05


def convert(job: Job, page: str) -> str:
    if title := _TITLE.search(page):
        job.title = html.unescape(title[1])
    if job.readable and (text := _main_text(page, job.base_url)):
        return text
    result = _convert(page, job.base_url)
    whole = result.content or ""
    if not whole.strip() and "<script" in page:
        job.warn("The page's scripts were not run, and it may need them to show its text")
    for warning in result.warnings:
        job.warn(warning.message)
    if not job.readable and _INLINE_PICTURE.search(page):
        job.warn("Pictures embedded in the page appear only as their alternative text")
    return whole


def fragment(source: str) -> str:
    return _convert(source, None).content or ""


def _convert(
    page: str, base_url: str | None, excluded: tuple[str, ...] = ()
) -> html_to_markdown.ConversionResult:
    options = html_to_markdown.ConversionOptions(
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
        inline_data_media="alt_text_only",
        hidden_content="all",
        extract_metadata=False,
        compact_tables=True,
        br_in_tables=True,
        escape_asterisks=True,
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        base_url=base_url,
        exclude_selectors=list(excluded),
    )
    guarded = _CODE_OR_LITERAL_TAG.sub(lambda match: match[0] if match[1] else "&amp;lt;", page)
    return html_to_markdown.convert(guarded, options)


def _main_text(page: str, url: str | None) -> str:
    """The article, or else the page without its navigation, or nothing if neither is to be trusted."""
    article = trafilatura.extract(
        page, url=url, output_format="markdown", include_links=True, favor_recall=True
    )
    # A short article is often a failed extraction, or has lost its headings.
    if article and _text_length(article) > _MIN_ARTICLE_CHARACTERS:
        return str(article)
    body = _convert(page, url, _NAVIGATION).content or ""
    return body if _text_length(body) >= _MIN_BODY_SHARE * _text_length(fragment(page)) else ""


def _text_length(markdown: str) -> int:
    return len(_LINK_TARGET.sub("", markdown))
