from on_adk import support

root_agent = support
