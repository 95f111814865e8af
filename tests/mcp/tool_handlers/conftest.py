from tests.kb.conftest import blog, shop, tell, tool

__all__ = ["blog", "shop", "tell", "tool"]
