from crewai_tools import TXTSearchTool

search = {"search": TXTSearchTool(txt="handbook.txt", collection_name="handbook")}
