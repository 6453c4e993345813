"""Asking an OpenAI-compatible server, such as Ollama or llama.cpp's, what it serves."""

from deepcli.errors import DeepError


def served_models(base_url: str, key: str | None = None) -> list[str]:
    import httpx2

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        answer = httpx2.get(f"{base_url.rstrip('/')}/models", headers=headers, timeout=5)
        if not answer.is_success:
            raise DeepError(f"{base_url} answered {answer.status_code} when asked for its models. Check the address.")
        return [str(model["id"]) for model in answer.json()["data"] or ()]
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DeepError(f"Nothing answers at {base_url} ({error}). Start the server, or check the address.") from None
    except (ValueError, LookupError, TypeError):
        raise DeepError(f"{base_url} is not an OpenAI-compatible server. Such addresses end in /v1.") from None
