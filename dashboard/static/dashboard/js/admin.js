// Django labels its search box with an icon alone.
document.getElementById("searchbar")?.setAttribute("aria-label", "Search");
